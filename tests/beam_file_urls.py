"""Teaches Beam `file://`, as TensorFlow knows it, so that a folder can stand in for a bucket."""

import posixpath

from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

SCHEME = "file://"


def _on_paths(name):
    def local(argument):
        if isinstance(argument, list | tuple):
            return [local(one) for one in argument]
        return argument.removeprefix(SCHEME) if isinstance(argument, str) else argument

    def method(self, *arguments, **settings):
        return getattr(LocalFileSystem(None), name)(*map(local, arguments), **settings)

    return method


class FileUrls(LocalFileSystem):
    create, open, exists = map(_on_paths, ("create", "open", "exists"))
    mkdirs, rename, delete = map(_on_paths, ("mkdirs", "rename", "delete"))
    size, checksum, metadata = map(_on_paths, ("size", "checksum", "metadata"))

    @classmethod
    def scheme(cls):
        return "file"

    def split(self, path):
        return posixpath.split(path)

    def _url_dirname(self, url):
        return posixpath.dirname(url)

    def _list(self, folder):
        for file in _on_paths("_list")(self, folder):
            yield FileMetadata(SCHEME + file.path, file.size_in_bytes)
