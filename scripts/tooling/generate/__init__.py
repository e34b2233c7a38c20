"""Generators of inputs."""
