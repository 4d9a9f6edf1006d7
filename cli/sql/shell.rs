//! The interactive shell.

use std::path::PathBuf;
use std::time::Instant;

use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};
use skep_engine::{Session, Sink};

use super::completion::{Completion, asks_for_help, is_farewell};
use crate::{Context, Error, Result, terminal};

const HISTORY_LENGTH: usize = 2_000;
const HELP: &str = "\
A statement ends with ; and may take several lines. Tab completes, and Ctrl-C stops a query.

  SHOW DATABASES;  USE db;  SHOW TABLES;       what there is
  DESCRIBE t;  SHOW CREATE TABLE t;            one table
  SHOW PARTITIONS t;  SHOW CONSTRAINTS ON t;   its partitions, and which keys are proven
  SELECT …;  EXPLAIN SELECT …;                 a query, and its plan
  CREATE TABLE …;  INSERT INTO t …;            writing
  SHOW FUNCTIONS;  DESCRIBE FUNCTION f;        functions
  SET;  SET name=value;                        settings
  quit                                         leave, as Ctrl-D does

`skep --help` lists the other commands, such as load, check and undo.
";

pub fn run(session: &mut Session, sink: &mut dyn Sink, context: &Context) -> Result<()> {
    let failed = |cause: ReadlineError| Error::Failed(cause.into());
    let mut editor = editor().map_err(failed)?;
    let history = history_file();
    if let Some(file) = &history {
        let _absent_at_first = editor.load_history(file);
    }
    context.status(
        "End a statement with ; and leave with Ctrl-D. Tab completes, and help tells more.",
    );
    while context.resume() {
        editor.set_helper(Some(Completion::new(session.vocabulary().unwrap_or_default())));
        let script = match editor.readline(&format!("{}> ", session.database())) {
            Ok(script) if is_farewell(&script) => break,
            Ok(script) if script.trim().is_empty() => continue,
            Ok(script) if asks_for_help(&script) => {
                sink.text(HELP)?;
                continue;
            }
            Ok(script) => script,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(cause) => return Err(failed(cause)),
        };
        editor.add_history_entry(&script).map_err(failed)?;
        if let Some(file) = &history {
            let _read_only_home = editor.append_history(file);
        }
        let start = Instant::now();
        match session.execute(&script, sink) {
            Ok(()) => context.status(format!("Time: {:.3} s", start.elapsed().as_secs_f64())),
            Err(error @ Error::Output(_)) => return Err(error),
            Err(error) => terminal::error(&error),
        }
    }
    Ok(())
}

fn editor() -> rustyline::Result<Editor<Completion, FileHistory>> {
    let config = Config::builder()
        .max_history_size(HISTORY_LENGTH)?
        .completion_type(CompletionType::List)
        // The prompt stays on the terminal when results are sent to a file.
        .behavior(Behavior::PreferTerm);
    Editor::with_config(config.build())
}

fn history_file() -> Option<PathBuf> {
    let named = std::env::var_os("SKEP_HISTORY").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".skep_history")))
}
