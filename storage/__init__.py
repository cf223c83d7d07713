"""What is kept: the work folder and its versions, on a disk or in an object store."""
