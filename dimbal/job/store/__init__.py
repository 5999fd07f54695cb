"""What a job stores on disk or in object storage, and the lease that gives a folder one writer."""
