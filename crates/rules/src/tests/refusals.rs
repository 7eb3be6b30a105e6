use super::*;

#[test]
fn bad_rules_say_why() {
    let cases = [
        (r#"content:"|22 2 22|";"#, "two digits"),
        (r#"content:"a|41";"#, "no partner"),
        (r#"content:"a\x41";"#, "backslash"),
        (r#"content:"abc"; depth:2;"#, "cannot fit"),
        (r#"content:"a"; offset:1; within:5;"#, "cannot be combined"),
        (r#"content:"a"; depth:size;"#, "unknown variable"),
        (r#"content:"a"; fast_pattern; content:"b"; fast_pattern;"#, "only one"),
        (r#"content:"a"; fast_pattern:only; content:"b"; distance:0;"#, "relative to"),
        (r#"dsize:6; content:"boom"; content:"loom"; distance:2;"#, "need 10 bytes"),
        (r#"http.uri; content:"abc"; bsize:2;"#, "need 3 bytes"),
        (r#"http.uri; content:"a"; flags:S;"#, "one packet"),
        (r#"http.uri; content:"a"; http_header;"#, "sticky buffer is selected"),
        (r#"http.uri; content:"a"; pcre:"/a/P";"#, "another is selected"),
        (r#"content:"a"; http.uri;"#, "nothing is tested"),
        (r#"http.uri; to_lowercase; content:"A";"#, "upper-case"),
        (r#"http.host; content:"A";"#, "lower case"),
        (r#"http.method; content:"GET ";"#, "no spaces"),
        (r#"ja3.hash; content:"ab";"#, "32 characters"),
        (r#"http.uri; absent; content:"a";"#, "nothing to test"),
        (r#"pcre:"/a/R";"#, "earlier match"),
        ("base64_data;", "needs a `base64_decode`"),
        ("byte_test:9,=,1,0;", "not between 0 and 8"),
        ("flow:to_server,to_client;", "given twice"),
        ("dns.query; dataset:set,s,type string,save ../s;", "outside the data folder"),
        ("dns.query; dataset:set,s,type string,state /s;", "outside the data folder"),
        ("threshold:type limit,count 1,seconds 1;", "`track` is missing"),
        ("appid:ftp;", "not supported"),
        ("alert tcp any any -> any any (rev:1;)", "no `sid`"),
        ("alert tcp $A any -> any any (sid:1;)", "$A -> $B -> $A"),
        ("alert tcp !any any -> any any (sid:1;)", "leaves no address"),
        ("alert tcp 1.2.3.4/33 any -> any any (sid:1;)", "not an address"),
        ("alert tcp any 90:80 -> any any (sid:1;)", "backwards"),
        ("alert tcp any -> any any (sid:1;)", "the header is not"),
        (r#"alert http any any => any any (content:"a"; sid:1;)"#, "not frames or the payload"),
    ];
    for (text, reason) in cases {
        let message = refusal(text).message;
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn slips_get_a_suggestion() {
    let cases = [
        (r#"contnet:"a";"#, "did you mean `content`?"),
        ("http.url;", "did you mean `http.uri`?"),
        ("content:\u{201c}a\u{201d};", "curly quotes"),
        (r#"content:"a" nocase;"#, "`;` missing before `nocase`"),
        ("rev:1 gid:1;", "`;` missing before `gid`"),
        (r#"content "a";"#, "put `:` after `content`"),
        (r#"content:"a;b";"#, "semicolon as \\;"),
        (r#"http.uri:"/a";"#, r#"http.uri; content:"/a";"#),
        ("alrt tcp any any -> any any (sid:1;)", "`alert`"),
        ("alert htp any any -> any any (sid:1;)", "`http`"),
        ("alert tcp $HOMENET any -> any any (sid:1;)", "`HOME_NET`"),
        ("alert tcp any any -> any any (sid:1)", "put `;` after it"),
    ];
    for (text, expected) in cases {
        let suggestion = refusal(text).suggestion.unwrap_or_default();
        assert!(suggestion.contains(expected), "{text}: {suggestion}");
    }
}

#[test]
fn the_caret_is_under_the_fault_on_its_own_line() {
    let diagnostic = refusal("# one\nalert tcp any any -> any any (\n  msg:\"é\"; nocas;\n  sid:1;)");
    let expected = [
        "test.rules:3: unknown keyword `nocas`",
        "      msg:\"é\"; nocas;",
        "               ^^^^^",
        "    help: did you mean `nocase`?",
    ];
    assert_eq!(diagnostic.to_string(), expected.join("\n"));
}

#[test]
fn long_and_hostile_text_is_shown_short_and_plain() {
    let shown = refusal(&format!("msg:\"{}\"; \x1b[2J\u{202e}{};", "a".repeat(9000), "b".repeat(9000))).to_string();
    assert!(shown.len() < 800 && !shown.contains(['\x1b', '\u{202e}']), "{shown}");
}

#[test]
fn the_caller_can_point_into_a_rule() {
    let diagnostic = Diagnostic::for_rule(&rule("dns.rcode:bad;"), "bad", "no such code");
    assert_eq!((diagnostic.location.line, &diagnostic.source[diagnostic.span]), (1, "bad"));
}

#[test]
fn an_unknown_class_warns_once_unless_strict() {
    let text =
        "alert ip any any -> any any (classtype:new; sid:1;)\nalert ip any any -> any any (classtype:new; sid:2;)";
    let (rules, report) = load(text);
    assert_eq!(sids(&rules), [1, 2]);
    assert_eq!(
        report.diagnostics.iter().map(|diagnostic| diagnostic.severity).collect::<Vec<_>>(),
        [Severity::Warning]
    );
    let mut strict = Loader::new(&Words, Options { strict_keywords: vec!["classtype".into()], ..Options::default() });
    strict.add_text("test.rules".as_ref(), text);
    assert_eq!(finish(strict).1.failed, 2);
}

#[test]
fn limits() {
    assert!(refusal(&"sameip;".repeat(3000)).message.contains("at most 2048 options"));
    let nested = format!("alert tcp {}1.1.1.1{} any -> any any (sid:1;)", "[".repeat(9000), "]".repeat(9000));
    assert!(refusal(&nested).message.contains("nested more than 64"));
    let report = load(&"nonsense\n".repeat(5002)).1;
    assert_eq!((report.failed, report.diagnostics.len(), report.omitted_diagnostics), (5002, 5000, 2));
}
