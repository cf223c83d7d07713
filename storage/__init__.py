"""Files, folders and locks that work alike on a disk and in an object store."""
