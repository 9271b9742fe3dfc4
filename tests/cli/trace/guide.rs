use crate::sandbox::Sandbox;

/// Runs each `$ agentaudit` line of the guide. The lines under it must be in what it prints, in
/// order; one that is only `…` stands for those that are left out.
#[test]
fn the_guide_shows_what_its_commands_print() {
    let sandbox = Sandbox::new();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
    std::os::unix::fs::symlink(fixtures, sandbox.path("fixtures")).unwrap();
    let examples =
        Vec::from_iter(include_str!("../../../docs/incidents.md").split("\n$ agentaudit ").skip(1));
    assert!(examples.len() > 5);
    for example in examples {
        let mut lines = example.lines().take_while(|line| *line != "```");
        let command = lines.next().unwrap();
        let args = command.split('\'').enumerate().flat_map(|(at, piece)| match at % 2 {
            0 => piece.split_whitespace().collect(),
            _ => vec![piece],
        });
        let printed =
            sandbox.run(&Vec::from_iter(args)).exits(command.starts_with("diff").into()).stdout;
        let mut rest = printed.lines();
        for line in lines.filter(|line| *line != "…") {
            assert!(rest.any(|it| it == line), "{command} lacks\n{line}\nin\n{printed}");
        }
    }
}
