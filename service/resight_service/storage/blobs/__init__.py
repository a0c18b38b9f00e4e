"""Storage outside Redis: named blobs of bytes, in a folder or in an S3 bucket."""

from resight_service.storage.blobs.protocol import BlobStore, BlobStoreError, ByteRange

__all__ = ["BlobStore", "BlobStoreError", "ByteRange"]
