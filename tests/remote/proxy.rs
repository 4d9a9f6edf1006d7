//! Stands between skep and the S3 server, to note requests and to make them fail.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::http::Message;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Pass,
    /// Answered with 503, and never carried out.
    Unavailable,
    /// The connection is closed before the server has seen the request.
    Dropped,
    /// It is carried out, and the connection is closed with no answer.
    Unanswered,
    /// It is carried out, and the answer lacks its end.
    CutShort,
    /// Answered with 403.
    Forbidden,
    /// A listing's page has no keys, and says that more follow.
    EmptyPage,
    /// The listing gains this prefix, which the server itself would not store.
    AlsoListing(&'static str),
    /// Nothing happens until the client hangs up.
    Stalled,
}

/// Decides by the first line of a request.
type Rule = Box<dyn FnMut(&str) -> Fate + Send>;

struct State {
    rule: Rule,
    /// The first line of each request, and the bytes of its answer.
    passed: Vec<(String, usize)>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state =
            Arc::new(Mutex::new(State { rule: Box::new(|_| Fate::Pass), passed: Vec::new() }));
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || relay(client, server, &state));
            }
        });
        proxy
    }

    pub fn decide(&self, rule: impl FnMut(&str) -> Fate + Send + 'static) {
        self.state.lock().unwrap().rule = Box::new(rule);
    }

    pub fn pass_all(&self) {
        self.decide(|_| Fate::Pass);
    }

    /// What the server has carried out since the last call.
    pub fn take_requests(&self) -> Vec<(String, usize)> {
        std::mem::take(&mut self.state.lock().unwrap().passed)
    }
}

fn relay(mut client: TcpStream, server: u16, state: &Mutex<State>) -> io::Result<()> {
    let mut incoming = BufReader::new(client.try_clone()?);
    let request = Message::read(&mut incoming, true)?;
    let fate = (state.lock().unwrap().rule)(&request.head[0]);
    let refusal = b"HTTP/1.1 503 Slow Down\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    match fate {
        Fate::Unavailable => return client.write_all(refusal),
        Fate::Forbidden => {
            return client.write_all(
                b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
            );
        }
        Fate::EmptyPage => {
            // SeaweedFS takes the token for the key to start after.
            let prefix = request.head[0]
                .split(['&', '?', ' '])
                .find_map(|pair| pair.strip_prefix("prefix="))
                .unwrap();
            let token = format!(
                "<NextContinuationToken>{}!</NextContinuationToken>",
                percent_encoding::percent_decode_str(prefix).decode_utf8_lossy()
            );
            return client.write_all(&page(
                format!(
                    "<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
                )
                .as_bytes(),
            ));
        }
        Fate::AlsoListing(prefix) => {
            let listing = String::from_utf8(request.send(server)?.body).unwrap();
            let more = format!(
                "<CommonPrefixes><Prefix>{prefix}</Prefix></CommonPrefixes><CommonPrefixes>"
            );
            return client
                .write_all(&page(listing.replacen("<CommonPrefixes>", &more, 1).as_bytes()));
        }
        Fate::Dropped => return Ok(()),
        Fate::Stalled => return incoming.read_to_end(&mut Vec::new()).map(drop),
        Fate::Pass | Fate::Unanswered | Fate::CutShort => {}
    }
    let answer = request.send(server)?.to_bytes();
    state.lock().unwrap().passed.push((request.head[0].clone(), answer.len()));
    match fate {
        Fate::Unanswered => Ok(()),
        Fate::CutShort => client.write_all(&answer[..answer.len() - 8]),
        _ => client.write_all(&answer),
    }
}

fn page(body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}
