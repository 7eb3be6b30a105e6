//! The logs and their columns, as Zeek 8 has them.

/// The columns that say which connection a row is about.
pub const ID_COLUMNS: &str = "uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port";

macro_rules! tables {
    ($($table:ident $name:literal $columns:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Table { $($table),* }

        impl Table {
            pub const ALL: &[Self] = &[$(Self::$table),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$table => $name),* }
            }

            /// Each as `name:type`, with blanks between them.
            pub fn columns(self) -> String {
                let columns = match self { $(Self::$table => $columns),* };
                format!("ts:time {}", columns.replace("$ID", ID_COLUMNS))
            }
        }
    };
}

tables! {
    Conn "conn" "$ID proto:enum service:string duration:interval orig_bytes:count resp_bytes:count conn_state:string
        local_orig:bool local_resp:bool missed_bytes:count history:string orig_pkts:count orig_ip_bytes:count
        resp_pkts:count resp_ip_bytes:count tunnel_parents:set[string] ip_proto:count",
    Dns "dns" "$ID proto:enum trans_id:count rtt:interval query:string qclass:count qclass_name:string qtype:count
        qtype_name:string rcode:count rcode_name:string AA:bool TC:bool RD:bool RA:bool Z:count answers:vector[string]
        TTLs:vector[interval] rejected:bool opcode:count opcode_name:string",
    Http "http" "$ID trans_depth:count method:string host:string uri:string referrer:string version:string
        user_agent:string origin:string request_body_len:count response_body_len:count status_code:count
        status_msg:string info_code:count info_msg:string tags:set[enum] username:string password:string
        proxied:set[string] orig_fuids:vector[string] orig_filenames:vector[string] orig_mime_types:vector[string]
        resp_fuids:vector[string] resp_filenames:vector[string] resp_mime_types:vector[string]",
    Ssl "ssl" "$ID version:string cipher:string curve:string server_name:string resumed:bool last_alert:string
        next_protocol:string established:bool ssl_history:string cert_chain_fps:vector[string]
        client_cert_chain_fps:vector[string] sni_matches_cert:bool",
    X509 "x509" "fingerprint:string certificate.version:count certificate.serial:string certificate.subject:string
        certificate.issuer:string certificate.not_valid_before:time certificate.not_valid_after:time
        certificate.key_alg:string certificate.sig_alg:string certificate.key_type:string certificate.key_length:count
        certificate.exponent:string certificate.curve:string san.dns:vector[string] san.uri:vector[string]
        san.email:vector[string] san.ip:vector[addr] basic_constraints.ca:bool basic_constraints.path_len:count
        host_cert:bool client_cert:bool",
    Files "files" "fuid:string $ID source:string depth:count analyzers:set[string] mime_type:string filename:string
        duration:interval local_orig:bool is_orig:bool seen_bytes:count total_bytes:count missing_bytes:count
        overflow_bytes:count timedout:bool parent_fuid:string md5:string sha1:string sha256:string",
    Ssh "ssh" "$ID version:count auth_success:bool auth_attempts:count direction:enum client:string server:string
        cipher_alg:string mac_alg:string compression_alg:string kex_alg:string host_key_alg:string
        host_key_fingerprint:string",
    Smtp "smtp" "$ID trans_depth:count helo:string mailfrom:string rcptto:set[string] date:string from:string
        to:set[string] cc:set[string] reply_to:string msg_id:string in_reply_to:string subject:string
        x_originating_ip:addr first_received:string second_received:string last_reply:string path:vector[addr]
        user_agent:string tls:bool fuids:vector[string]",
    Ftp "ftp" "$ID user:string password:string command:string arg:string mime_type:string file_size:count
        reply_code:count reply_msg:string data_channel.passive:bool data_channel.orig_h:addr data_channel.resp_h:addr
        data_channel.resp_p:port fuid:string",
    Dhcp "dhcp" "uids:set[string] client_addr:addr server_addr:addr mac:string host_name:string client_fqdn:string
        domain:string requested_addr:addr assigned_addr:addr lease_time:interval client_message:string
        server_message:string msg_types:vector[string] duration:interval",
    Quic "quic" "$ID version:string client_initial_dcid:string client_scid:string server_scid:string
        server_name:string client_protocol:string history:string",
    Weird "weird" "$ID name:string addl:string notice:bool peer:string source:string",
    Notice "notice" "$ID fuid:string file_mime_type:string file_desc:string proto:enum note:enum msg:string sub:string
        src:addr dst:addr p:port n:count peer_descr:string actions:set[enum] email_dest:set[string]
        suppress_for:interval",
}
