"""The MCP server, through which a coding agent reads failures and reports what it finds."""
