"""From a job file to a finished run folder."""
