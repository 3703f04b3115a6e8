"""Pure readers of what people paste: kubectl's descriptions, tables and events, and logs."""
