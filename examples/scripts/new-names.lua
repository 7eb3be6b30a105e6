-- Writes new_names.log: each server name that nobody has asked for in the past week.

local lapwing = require("lapwing")

local known = lapwing.table { name = "known", expire = 7 * 24 * 3600, size = 500000 }
local log = lapwing.log { name = "new_names", columns = { "client:addr", "name:string", "via:string" } }

local function watch(protocol, keyword)
  local field = lapwing.field(keyword)
  lapwing.on(protocol, function(event)
    local name = field:request()
    if name and #name <= 255 and not known:set(name:lower(), true) then
      log:write { client = event.src_ip, name = name, via = protocol }
    end
  end)
end

watch("dns", "dns.query")
watch("http", "http.host")
watch("tls", "tls.sni")
