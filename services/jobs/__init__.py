"""Jobs: their state in the bucket, their API, and what drives them to their end."""
