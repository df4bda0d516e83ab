from tests.support.installation import backend, install, migrated_postgres, migrated_sqlite, site

__all__ = ["backend", "install", "migrated_postgres", "migrated_sqlite", "site"]
