"""What `compare` runs inside a build. It is imported there under other names, so it
imports its own modules relatively.

`start` joins a job's processes, and `replay` makes the recorded calls again. They meet the harness
only through the files of a recording, which engine/recording.py describes.
"""
