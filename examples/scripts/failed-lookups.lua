-- Raises a notice for a host that asks for many names that do not exist, as malware with generated domains does.

local lapwing = require("lapwing")

local LIMIT = 30

local failures = lapwing.counter {
  window = 300,
  report = function(tally)
    if tally.distinct >= LIMIT then
      lapwing.notice {
        note = "DNS::Failed_Lookups",
        msg = string.format("%s asked for %d names that do not exist", tally.host, tally.distinct),
        src = tally.host,
        count = tally.distinct,
        evidence = { examples = tally.examples },
      }
    end
  end,
}

lapwing.on("dns", function(event)
  local dns = event.dns
  if dns.type == "response" and dns.rcode == "NXDOMAIN" and dns.queries then
    failures:see(event.src_ip, dns.queries[1].rrname:sub(-255):lower())
  end
end)
