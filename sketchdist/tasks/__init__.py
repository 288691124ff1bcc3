"""What can be trained: a thin class for each task, the stored model, and its use once trained."""
