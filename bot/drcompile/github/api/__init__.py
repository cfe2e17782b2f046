"""Requests to GitHub's APIs."""
