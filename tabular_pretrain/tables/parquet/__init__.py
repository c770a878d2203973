"""Reading Parquet files, which may be larger than memory."""
