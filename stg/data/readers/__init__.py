"""One reader per dataset kind. `stg.data.load` chooses among them."""
