package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// bashCompletion has the shell call the hidden command, which reads the line from
// COMP_LINE. Where that offers nothing, the shell offers files.
const bashCompletion = "complete -o default -C 'leveret complete' leveret"

const fishWords = "(env COMP_LINE=(commandline -cp) leveret complete)"

var completions = map[string]string{
	"bash": bashCompletion,
	"zsh":  "autoload -U +X bashcompinit && bashcompinit && " + bashCompletion,
	"fish": "complete -c leveret -f -n 'count " + fishWords + " >/dev/null' -a '" + fishWords + "'",
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (*completionCommand) Help() string {
	return `Add eval "$(leveret completion bash)" to ~/.bashrc, the same with zsh to ~/.zshrc, or "leveret completion fish | source" to config.fish.`
}

func (c *completionCommand) Run(p *Process) error {
	_, err := fmt.Fprintln(p.Stdout, completions[c.Shell])
	return err
}

type completeCommand struct {
	Words []string `arg:"" optional:""` // bash passes three, which COMP_LINE makes needless
}

func (*completeCommand) Run(parsed *kong.Context, p *Process) error {
	line := []rune(p.variable("COMP_LINE"))
	if point, err := strconv.Atoi(p.variable("COMP_POINT")); err == nil && 0 <= point && point < len(line) {
		line = line[:point]
	}
	for _, word := range complete(parsed.Model.Node, string(line)) {
		fmt.Fprintln(p.Stdout, word)
	}
	return nil
}

// complete returns the words that can end a command line.
func complete(node *kong.Node, line string) []string {
	words := strings.Fields(line)
	if strings.HasSuffix(line, " ") {
		words = append(words, "")
	}
	if len(words) < 2 {
		return nil
	}
	typed, arguments, wantsValue := words[len(words)-1], 0, false
	for _, word := range words[1 : len(words)-1] {
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		switch {
		case wantsValue:
			wantsValue = false
		case strings.HasPrefix(word, "-"):
			wantsValue = slices.ContainsFunc(flags(node), func(f *kong.Flag) bool {
				return !f.IsBool() && (word == "--"+f.Name || word == "-"+string(f.Short))
			})
		case child >= 0:
			node = node.Children[child]
		default:
			arguments++
		}
	}
	if wantsValue {
		return nil
	}
	offers := candidates(node, arguments, strings.HasPrefix(typed, "-"))
	return slices.DeleteFunc(offers, func(word string) bool { return word == "" || !strings.HasPrefix(word, typed) })
}

// candidates returns a command's flags, or else what can follow so many arguments.
func candidates(node *kong.Node, arguments int, ofFlags bool) (words []string) {
	switch {
	case ofFlags:
		for _, flag := range flags(node) {
			words = append(words, "--"+flag.Name)
		}
	case arguments < len(node.Positional):
		words = node.Positional[arguments].EnumSlice()
	case arguments == 0:
		for _, child := range node.Children {
			if !child.Hidden {
				words = append(words, child.Name)
			}
		}
	}
	return words
}

func flags(node *kong.Node) []*kong.Flag {
	if node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	return slices.Concat(node.AllFlags(true)...)
}
