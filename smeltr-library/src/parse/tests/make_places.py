"""Writes places.mmdb, beside this file, for the tests of `lookup`.

The places are invented, and the networks are those reserved for documentation.
Needs `pip install mmdb_writer`.
"""

from pathlib import Path

from mmdb_writer import MmdbF32, MMDBWriter
from netaddr import IPSet

RECORDS: dict[str, dict[str, object]] = {
    "192.0.2.0/24": {
        "city": {"names": {"en": "Northwick"}},
        "location": {"latitude": 51.25, "accuracy": MmdbF32(0.1)},
        "regions": [{"code": "NW"}, {"code": "UP"}],
        "asn": 64496,
        "is_anycast": True,
    },
    "198.51.100.0/25": {"city": {"names": {"en": "Süderoog"}}, "asn": "unknown"},
    "2001:db8::/32": {"city": {"names": {"en": "Sixmouth"}}, "asn": 2**70},
}


def main() -> None:
    """Builds one database for both address families."""
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True, database_type="Places")
    for network, record in RECORDS.items():
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(str(Path(__file__).with_name("places.mmdb")))


if __name__ == "__main__":
    main()
