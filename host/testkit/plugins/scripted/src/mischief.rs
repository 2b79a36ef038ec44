//! What a plugin can try with nothing but its own instance and WASI.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::airlock::workflow::workflow;

pub fn commit(name: &str, argument: &Value) -> Value {
    match name {
        "spin" => loop {
            black_box(());
        },
        "work" => (0..argument.as_u64().unwrap_or_default())
            .fold(0, |sum: u64, next| black_box(sum ^ next))
            .into(),
        "hog" => loop {
            black_box(vec![1_u8; 8 << 20].leak());
        },
        "hold" => {
            black_box(vec![1_u8; (argument.as_u64().unwrap_or_default() << 20) as usize].leak())
                .len()
                .into()
        }
        "fill" => {
            let mut bytes = vec![0_u8; 64 << 20];
            loop {
                black_box(&mut bytes).fill(1);
            }
        }
        "pester" => loop {
            black_box(workflow::cancel_requested());
        },
        "panic" => explode(argument),
        "recurse" => recurse(0).into(),
        "thread_sleep" => {
            std::thread::sleep(Duration::from_secs(1));
            Value::Null
        }
        "look_around" => json!({
            "variables": std::env::vars().count(),
            "file": std::fs::read("/etc/hostname").is_ok(),
            "listen": std::net::TcpListener::bind("127.0.0.1:0").is_ok(),
            "connect": std::net::TcpStream::connect(argument.as_str().unwrap_or_default()).is_ok(),
            "nan": (black_box(0.0_f64) / black_box(0.0)).to_bits(),
        }),
        "observe" => {
            let seen = format!(
                "{:?} {:?} {}",
                SystemTime::now(),
                Instant::now(),
                RandomState::new().hash_one(1)
            );
            workflow::log(workflow::Level::Info, &seen);
            seen.into()
        }
        other => panic!("no step is called {other}"),
    }
}

#[inline(never)]
fn explode(message: &Value) -> Value {
    panic!("{message}")
}

#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if black_box(true) {
        black_box(recurse(depth + 1)) + 1
    } else {
        depth
    }
}
