//! A SPIR-V stage for testing diverge itself. Its level `legal` must never give a finding, and each of its other
//! levels plants one miscompilation, which must.
//!
//! ```text
//! cargo build --release --bins --examples
//! target/release/examples/test-stage config > test-stage.toml
//! target/release/diverge fuzz --config test-stage.toml --target test-stage:legal --count 10000
//! ```

mod editor;
mod faults;
mod legal;

use anyhow::{Context, bail};
use editor::Editor;

fn main() -> anyhow::Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [word] if word == "config" => {
            let program = serde_json::json!(std::env::current_exe()?);
            println!("[stage.test-stage]\ninput = \"spirv\"\noutput = \"spirv\"\nnamed-only = true");
            println!(
                "command = [{program}, \"{{flags}}\", \"{{input}}\", \"{{output}}\"]\n\n[stage.test-stage.levels]"
            );
            ["legal"]
                .into_iter()
                .chain(faults::ALL.iter().map(|(name, _)| *name))
                .for_each(|name| println!("{name} = [\"{name}\"]"));
        }
        [level, input, output] => {
            let mut editor = Editor::load(&std::fs::read(input)?)?;
            match faults::ALL.iter().find(|(name, _)| name == level) {
                Some((_, plant)) => plant(&mut editor),
                None if level == "legal" => legal::rewrite(&mut editor),
                None => bail!("there is no level `{level}`"),
            }
            std::fs::write(output, editor.assemble()).with_context(|| format!("cannot write {output}"))?;
        }
        _ => bail!("usage: test-stage config | test-stage LEVEL INPUT OUTPUT"),
    }
    Ok(())
}
