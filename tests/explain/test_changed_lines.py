from drcompile.git.run import changed_lines

SOURCE = (
    "def one():\n    a = 1\n    b = 2\n@cache\ndef two():\n    return 2\n\ndef three():\n    pass\n"
)


def test_each_edit_marks_the_function_that_it_belongs_to(make_repo):
    repo = make_repo({"lib.py": SOURCE})
    edited = SOURCE.replace("    a = 1\n", "").replace("@cache\n", "")
    edited = edited.replace("    pass\n", "    c = 3\n    d = 4\n")
    repo.branch({"lib.py": edited})
    lines = edited.split("\n")
    spans = changed_lines(repo.path, "main", "change")["lib.py"]
    assert [lines[first - 1 : last] for first, last in spans] == [
        ["def one():"],
        ["def two():"],
        ["    c = 3", "    d = 4"],
    ]


def test_a_decorator_lost_right_after_another_edit_marks_both_functions(make_repo):
    repo = make_repo({"lib.py": SOURCE})
    repo.branch({"lib.py": SOURCE.replace("b = 2\n@cache", "b = 3")})
    assert changed_lines(repo.path, "main", "change") == {"lib.py": [(3, 4)]}


def test_a_lost_decorator_may_be_the_last_line_of_the_diff(make_repo):
    repo = make_repo({"lib.py": SOURCE})
    repo.branch({"lib.py": SOURCE.replace("@cache\n", "")})
    assert changed_lines(repo.path, "main", "change") == {"lib.py": [(4, 4)]}
