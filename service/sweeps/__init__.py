"""Searches over a job's spec. Each trial is an ordinary job."""
