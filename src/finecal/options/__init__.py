"""Options, each declared once. The command, the Python API and the manifest are built from them.

Nothing here imports a numerical library, since `finecal --help` reads it all.
"""
