"""The gradebook database: schema, migrations and queries."""
