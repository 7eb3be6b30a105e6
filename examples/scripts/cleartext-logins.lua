-- Raises a notice when a password leaves HOME_NET in the clear. A client and server are not reported again until
-- they have been quiet for an hour.

local lapwing = require("lapwing")

local told = lapwing.table { name = "told", expire = 3600 }
local headers = lapwing.field("http.request_header")

local function report(event)
  local leaves = lapwing.is_home(event.src_ip) and not lapwing.is_home(event.dest_ip)
  if leaves and not told:set(event.src_ip .. " " .. event.dest_ip, true) then
    lapwing.notice {
      note = "Policy::Cleartext_Login",
      msg = "a password was sent unencrypted",
      evidence = { protocol = event.app_proto },
    }
  end
end

lapwing.on("ftp", function(event)
  if event.ftp.command == "PASS" then
    report(event)
  end
end)

lapwing.on("http", function(event)
  for _, header in ipairs { headers:request() } do
    if header:lower():find("^authorization: basic ") then
      report(event)
    end
  end
end)
