"""Shell commands for a node's firewall."""

import shlex


def add_firewall_table(table: str, chain: str) -> str:
    return "nft " + shlex.quote(f"table inet {table} {{ chain fault {{ {chain}; }}; }}")


def remove_firewall_table(table: str) -> str:
    return f"nft 'add table inet {table}; delete table inet {table}'"
