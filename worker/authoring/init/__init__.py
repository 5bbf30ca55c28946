"""`tailrace init`: from sample records to a first pipeline that lets out only what looks harmless."""
