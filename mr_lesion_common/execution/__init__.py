"""Running a job: as a command, in a child process, or over a cohort."""
