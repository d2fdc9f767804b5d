"""What a project's reviews and replays teach its analysis."""
