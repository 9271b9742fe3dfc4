//! `seal --anchor` with a web server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use serde_json::json;

use crate::sandbox::Sandbox;

/// Answers one request with each status, and then gives the head and body of each.
fn serve(statuses: &'static [u16]) -> (String, JoinHandle<Vec<(String, String)>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/collect/s3cret", listener.local_addr().unwrap());
    let answer = move |status| {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        stream.read_exact(&mut body).unwrap();
        let reply = format!("HTTP/1.1 {status} \r\nconnection: close\r\nlocation: /login\r\n\r\n");
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
        (head, String::from_utf8(body).unwrap())
    };
    (address, thread::spawn(move || statuses.iter().map(answer).collect()))
}

fn with_a_record() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record([json!({ "id": "e1" })]);
    sandbox
}

#[test]
fn a_busy_server_is_tried_again_and_what_it_receives_is_an_anchor() {
    let (sandbox, (address, server)) = (with_a_record(), serve(&[503, 204]));
    let mut seal = sandbox.command(&["seal", "--anchor", &address]);
    let output = seal.env("AGENTAUDIT_WEBHOOK_AUTHORIZATION", "Bearer abc").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let (head, body) = server.join().unwrap().pop().unwrap();
    assert!(
        head.starts_with("POST /collect/s3cret ") && head.contains("authorization: Bearer abc")
    );
    sandbox.write("received.json", body);
    let report = sandbox.run(&["verify", "--anchor", "received.json", "--json"]).exits(0).json();
    assert_eq!(report["anchors"], 1);
}

#[test]
fn a_refusal_or_a_redirect_fails_the_command_but_not_the_other_anchors() {
    for statuses in [&[401], &[302]] {
        let (sandbox, (address, server)) = (with_a_record(), serve(statuses));
        let sealed = sandbox.run(&["seal", "--anchor", &address, "--anchor", "kept"]).exits(2);
        server.join().unwrap();
        assert!(sealed.stderr.contains(&format!("answered {}", statuses[0])), "{}", sealed.stderr);
        assert!(!sealed.stderr.contains("s3cret"));
        sandbox.run(&["verify", "--anchor", "kept"]).exits(0);
    }
}

#[test]
fn an_unusable_address_is_refused_before_anything_is_made() {
    for address in ["ftp://127.0.0.1/x", "https://", "s3://"] {
        let sandbox = with_a_record();
        assert_eq!(sandbox.run(&["seal", "--anchor", address]).exits(2).stdout, "");
    }
}
