"""What a job keeps on disk or in object storage, and who may write there."""
