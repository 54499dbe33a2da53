"""Reading tables as people save them. `reader.read_table` takes any format to a `Table`."""
