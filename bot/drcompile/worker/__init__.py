"""Runs inside the project under test: standard library only, Python 3.10 and later.

It is loaded by path under a private name, so its modules import each other relatively.
"""
