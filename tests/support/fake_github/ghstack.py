"""What the program ghstack makes on GitHub."""

from tests.support.fake_github.model import NAME, OWNER


def submit(hub, *changes, author="write", pulls=()):
    """Submit a commit for each change, on top of main. Return their pull requests, lowest first.

    With `pulls`, it updates those. A pull request whose trees stay the same keeps its head.
    """
    origin, parent, pulls = hub.origin, hub.branches["main"], list(pulls)
    for index, files in enumerate(changes):
        old = pulls[index] if index < len(pulls) else None
        number = old.number if old else hub.next_number()
        prefix = f"gh/{author}/{number}"
        link = f"https://github.example/{OWNER}/{NAME}/pull/{number}"
        message = (
            f"Layer {number}\n\nghstack-source-id: {number:040}\nPull Request resolved: {link}"
        )
        orig = origin.commit(parent, files, message, author=author)
        base = hub.branches.get(f"{prefix}/base")
        if base is None or origin.tree(base) != origin.tree(parent):
            base = origin.amend(parent, base or hub.branches["main"])
        hub.branches |= {f"{prefix}/orig": orig, f"{prefix}/base": base}
        if old is None:
            head, names = origin.amend(orig, base), (f"{prefix}/base", f"{prefix}/head")
            pulls.append(hub.open(base=names[0], branch=names[1], head=head, author=author))
        elif origin.tree(old.head) != origin.tree(orig):
            hub.set_head(old, origin.amend(orig, old.head, base))
        parent = orig
    for pull in pulls:
        lines = (f"* {'__->__ ' * (each is pull)}#{each.number}" for each in reversed(pulls))
        pull.body = "\n".join(
            ["Stack from [ghstack](https://example.org) (oldest at bottom):", *lines]
        )
    return pulls
