"""Backups: a zip file that is the same for both databases, so that it also moves data from one to the other.

It holds `manifest.json`, a JSON Lines file of rows for each table, and the payloads. The manifest names the migrations
that had been applied, so a later release restores it by building that schema, loading it, and migrating on.
"""
