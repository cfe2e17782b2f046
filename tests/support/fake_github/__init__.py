"""A stateful fake GitHub on loopback HTTP, over a real bare git repository.

    pull = world.open({"src/a": 106})  # Benchmark `a` costs 100 on main, so this is 6% slower.
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"

world   A repository with the gate installed (`World`, in actions.py). It runs the real plan and
        report jobs in process. The counts are made up: `src/NAME` holds what NAME costs.
hub     `world.hub`: GitHub's state, and what people do to it (model.py). An action on the hub only
        queues its event in `hub.deliveries`, so a test can delay, reorder or lose events.
origin  `hub.origin`: the git repository behind the hub (origin.py).
land    `hub.land(files)` commits straight to a branch, main by default. It queues no event.
drain   `world.drain()` delivers every queued event and runs each workflow to its end. It returns
        the runs that measured something.
say     `world.say(pull, text)` comments and then drains. `world.open` and `world.push` drain too.
poke    `world.poke(pull)` says `help` and reads the reply, for a test that needs just any event.
ci      `hub.ci(pull, jobs)` runs one of the project's own workflows (ci.py).
submit  `ghstack.submit(hub, changes...)` opens a stack as ghstack does.
server  `world.server`: the HTTP side (server.py). `server.on(pattern, fault)` injects a failure.

Each login is named for its role, so `by="write"` is a user with write access.

A test fails if the bot posted a reply on a pull request and the test never read it, with
`world.replies` or `world.expect_replies`. `world.ignore_replies()` turns that check off.
"""
