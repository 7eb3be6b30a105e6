%YAML 1.1
---
# The settings when no file is given: those that suit someone holding a capture. Outputs and
# record types are in the stock file's order, so that the same `--set` reaches them.
vars:
  address-groups:
    HOME_NET: "[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12]"
    EXTERNAL_NET: "!$HOME_NET"
    HTTP_SERVERS: $HOME_NET
    SMTP_SERVERS: $HOME_NET
    SQL_SERVERS: $HOME_NET
    DNS_SERVERS: $HOME_NET
    TELNET_SERVERS: $HOME_NET
    SSH_SERVERS: $HOME_NET
    FTP_SERVERS: $HOME_NET
    SIP_SERVERS: $HOME_NET
    DC_SERVERS: $HOME_NET
    AIM_SERVERS: $EXTERNAL_NET
    DNP3_SERVER: $HOME_NET
    DNP3_CLIENT: $HOME_NET
    MODBUS_SERVER: $HOME_NET
    MODBUS_CLIENT: $HOME_NET
    ENIP_SERVER: $HOME_NET
    ENIP_CLIENT: $HOME_NET
  port-groups:
    HTTP_PORTS: 80
    SHELLCODE_PORTS: "!80"
    FILE_DATA_PORTS: "[$HTTP_PORTS,110,143]"
    FTP_PORTS: 21
    SSH_PORTS: 22
    SIP_PORTS: "[5060,5061]"
    ORACLE_PORTS: 1521
    DNP3_PORTS: 20000
    MODBUS_PORTS: 502
    TEREDO_PORTS: 3544
    VXLAN_PORTS: 4789
    GENEVE_PORTS: 6081

default-log-dir: .

stats:
  enabled: yes

outputs:
  - fast: { enabled: yes, filename: fast.log }
  - eve-log:
      enabled: yes
      filename: eve.json
      types:
        - alert: { tagged-packets: yes }
        - frame: { enabled: no }
        - anomaly
        - http: { extended: yes }
        - dns
        - mdns
        - tls: { extended: yes }
        - files
        - smtp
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
        - arp: { enabled: no }
        - dhcp
        - ssh
        - mqtt
        - http2
        - doh2
        - pgsql
        - stats
        - flow
        - modbus
        - dnp3
        - enip
        - drop: { alerts: yes, flows: all }
  - stats: { enabled: yes, filename: stats.log }

app-layer:
  protocols:
    http:
      libhtp:
        default-config:
          personality: IDS
          request-body-limit: 100 KiB
          response-body-limit: 100 KiB
          response-body-minimal-inspect-size: 40 KiB
          response-body-inspect-window: 16 KiB
    pgsql: { enabled: yes }
    modbus: { enabled: yes }
    dnp3: { enabled: yes }
    enip: { enabled: yes }

stream:
  midstream: yes
  async-oneside: yes
  reassembly:
    depth: 1 MiB
