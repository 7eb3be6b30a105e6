# Every protocol and every kind of record, with all that they can add.
vars:
  address-groups: { HOME_NET: "[10.0.0.0/8]", EXTERNAL_NET: "!$HOME_NET" }
  port-groups: { HTTP_PORTS: "[80,8080]" }
runmode: single
packet-alert-max: 40
pcap-file: { checksum-checks: no }
detect: { reload-despite-errors: yes, guess-applayer-tx: yes }
host-os-policy: { windows: [10.0.0.1], linux: [10.0.0.2], solaris: [192.0.2.0/24] }
stream:
  checksum-validation: no
  midstream: yes
  async-oneside: yes
  reassembly: { depth: 1 MiB, toserver-chunk-size: 200, toclient-chunk-size: 200 }
app-layer:
  probe-all-ports: yes
  protocols:
    http:
      libhtp:
        default-config:
          personality: IDS
          request-body-limit: 100 KiB
          response-body-limit: 100 KiB
          response-body-minimal-inspect-size: 40
          response-body-inspect-window: 16
          double-decode-path: yes
          double-decode-query: yes
          lzma-enabled: yes
          swf-decompression: { enabled: yes, type: both }
    smtp:
      mime: { decode-mime: yes, decode-base64: yes, decode-quoted-printable: yes, extract-urls: yes, body-md5: yes }
    tls: { ja3-fingerprints: yes, ja4-fingerprints: yes }
    ssh: { hassh: yes }
    pgsql: { enabled: yes }
    modbus: { enabled: yes }
    dnp3: { enabled: yes }
    enip: { enabled: yes }
zeek-logs: { enabled: yes, disk-budget: 4 MiB }
outputs:
  - fast: { enabled: yes, disk-budget: 4 MiB }
  - unified2-alert: { enabled: yes, disk-budget: 4 MiB }
  - eve-log:
      enabled: yes
      filename: eve.json
      community-id: yes
      ethernet: yes
      xff: { enabled: yes, mode: extra-data, header: X-Forwarded-For }
      types:
        - alert: { payload: yes, payload-printable: yes, packet: yes, http-body-printable: yes, verdict: yes, tagged-packets: yes }
        - anomaly: { types: { decode: yes, stream: yes }, packethdr: yes }
        - http: { extended: yes, dump-all-headers: both }
        - tls: { extended: yes }
        - smtp: { extended: yes }
        - dns: { version: 2 }
        - dhcp: { extended: yes }
        - mqtt: { passwords: yes }
        - pgsql: { passwords: yes }
        - files: { force-magic: yes, force-hash: [md5] }
        - drop: { alerts: yes, flows: all }
        - stream: { event-set: yes }
        - frame
        - arp
        - flow
        - netflow
        - metadata
        - mdns
        - websocket
        - ftp
        - rdp
        - nfs
        - smb
        - tftp
        - ike
        - dcerpc
        - krb5
        - bittorrent-dht
        - snmp
        - rfb
        - sip
        - quic
        - ldap
        - pop3
        - ssh
        - http2
        - doh2
        - modbus
        - dnp3
        - enip
