%YAML 1.1
---
# The settings of lapwing.service, in Suricata's format. See /usr/share/doc/lapwing/manual/settings.md.
# Check them with: lapwing -T -c /etc/lapwing/lapwing.yaml

# Variables, logs and protocols. A dotted name below changes only what it names.
include: /usr/share/lapwing/defaults.yaml

af-packet:
  - interface: eth0

vars.address-groups.HOME_NET: "[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12]"

rule-files:
  - /etc/lapwing/rules/*.rules

default-log-dir: /var/log/lapwing
default-data-dir: /var/lib/lapwing

unix-command:
  enabled: yes
  filename: /run/lapwing/command.socket
