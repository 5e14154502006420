"""The service's database: its connection, tables and migrations."""
