"""Which IP addresses belong to the public internet."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

# These carry an IPv4 address in their last 32 bits: mapped, compatible, and NAT64.
_EMBEDDING = [IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        if any(parsed in network for network in _EMBEDDING):
            parsed = IPv4Address(int(parsed) & 0xFFFFFFFF)
        elif parsed.sixtofour:
            parsed = parsed.sixtofour
        elif parsed.is_site_local or parsed.is_reserved:
            return False
    return parsed.is_global and not parsed.is_multicast
