//! Tells addresses on the internet from those inside a network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const ALIBABA_METADATA: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);

/// Tells whether an address is on the internet, by IANA's lists of special-purpose addresses.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    match address.octets() {
        // "This network", multicast, and what is reserved above that.
        [0 | 224.., ..] => false,
        // Carrier-grade NAT.
        [100, 64..=127, ..] => false,
        // The IETF's own protocols, and benchmarks.
        [192, 0, 0, _] | [198, 18 | 19, ..] => false,
        _ => {
            !address.is_private()
                && !address.is_loopback()
                && !address.is_link_local()
                && !address.is_documentation()
        }
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            let inside = u32::from(high) << 16 | u32::from(low);
            is_public_v4(inside.into())
        }
        // The IETF's own protocols, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] => false,
        // Global unicast.
        [0x2000..=0x3fff, ..] => true,
        _ => false,
    }
}

/// Tells whether a cloud may hand out credentials at this address. No name may lead to it.
pub fn is_metadata(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local() || address == ALIBABA_METADATA,
        IpAddr::V6(address) => {
            let is_amazons = matches!(address.segments(), [0xfd00, 0xec2, ..]);
            is_amazons || address.is_unicast_link_local()
        }
    }
}

/// Takes off the brackets in which a URL writes an IPv6 address.
pub fn without_brackets(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_an_inside_address_is_public() {
        let inside = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.169.254 172.31.0.1 192.168.1.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:101:: fd00::1 fe80::1 \
            ff02::1";
        for address in inside.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn an_address_on_the_internet_is_public() {
        let outside = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::808:808";
        for address in outside.split(' ') {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
