"""Workers that let annvil measure Python libraries. docs/engines.md has the protocol."""
