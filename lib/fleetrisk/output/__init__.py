"""Tables as files for people: CSV, xlsx and Parquet."""
