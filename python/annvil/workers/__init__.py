"""Workers that let annvil measure Python libraries. docs/workers.md has the protocol."""
