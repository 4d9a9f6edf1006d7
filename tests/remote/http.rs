//! Just enough HTTP to pass a request on.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;

pub struct Message {
    /// The request or status line, then the headers.
    pub head: Vec<String>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn read(from: &mut impl BufRead, has_body: bool) -> io::Result<Self> {
        let mut head = vec![line(from)?];
        while let header = line(from)?
            && !header.is_empty()
        {
            head.push(header);
        }
        let value = |name: &str| {
            let mut headers = head.iter().filter_map(|header| header.split_once(": "));
            headers
                .find(|(own, _)| has_body && own.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        };
        let mut body =
            bytes(from, value("content-length").map_or(0, |text| text.parse().unwrap()))?;
        if value("transfer-encoding").is_some() {
            while let length @ 1.. = usize::from_str_radix(&line(from)?, 16).unwrap() {
                body.extend(bytes(from, length)?);
                line(from)?;
            }
            head.retain(|header| !header.ends_with(": chunked"));
            head.push(format!("content-length: {}", body.len()));
        }
        Ok(Self { head, body })
    }

    /// Each message has a connection of its own.
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.head.join("\r\n").as_bytes(), b"\r\nconnection: close\r\n\r\n", &self.body].concat()
    }

    pub fn send(&self, port: u16) -> io::Result<Self> {
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        server.write_all(&self.to_bytes())?;
        Self::read(&mut BufReader::new(server), !self.head[0].starts_with("HEAD"))
    }
}

fn line(from: &mut impl BufRead) -> io::Result<String> {
    from.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn bytes(from: &mut impl BufRead, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    from.read_exact(&mut bytes).map(|()| bytes)
}
