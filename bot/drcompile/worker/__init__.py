"""The code that runs in the project's own Python: standard library only, Python 3.10 and later.

start.py loads it by path under a private name, so its modules import each other relatively.
"""
