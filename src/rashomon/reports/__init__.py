"""Every sentence, table and figure."""
