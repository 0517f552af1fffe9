"""Public references that are fetched by name, and the cache that keeps them.

Only `transfer` touches the network.
"""
