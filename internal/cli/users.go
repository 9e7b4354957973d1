package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
)

type userCommands struct {
	List     listUsers      `cmd:"" default:"withargs" help:"List users."`
	Add      addUser        `cmd:"" help:"Add a user."`
	Password changePassword `cmd:"" help:"Change a user's password."`
	Tags     tagUser        `cmd:"" help:"Replace a user's tags."`
	Delete   deleteUser     `cmd:"" help:"Delete a user."`
}

type listUsers struct{ listing }

func (c *listUsers) Run(ctx context.Context, p *Process) error {
	return c.print(ctx, p, "users", "users")
}

type user struct {
	Name string `arg:"" help:"The user's name."`
	connection
}

func (u *user) path() string { return management.Path("users", u.Name) }

type userWithPassword struct {
	user
	NewPasswordFile string `placeholder:"FILE" help:"File that holds the user's new password (default: LEVERET_NEW_PASSWORD, or a prompt)."`
}

func (u *userWithPassword) store(ctx context.Context, p *Process, client *management.Client, tags []string) error {
	password, err := p.password(ctx, "new password of "+u.Name, "--new-password-file", u.NewPasswordFile, newPasswordVariable)
	if err != nil {
		return err
	} else if password == "" {
		return failf(ExitUsage, "the password is empty")
	}
	if fd, ok := terminal(p.Stdin); ok && u.NewPasswordFile == "" && p.variable(newPasswordVariable) == "" {
		if again, err := p.prompt(ctx, fd, "Type it again"); err != nil {
			return err
		} else if again != password {
			return failf(ExitUsage, "the two passwords differ")
		}
	}
	return client.Put(ctx, u.path(), management.Object{"password": password, "tags": strings.Join(tags, ",")})
}

type addUser struct {
	userWithPassword
	Tags []string `placeholder:"TAG" help:"Such as administrator, monitoring, policymaker, management or impersonator."`
}

func (c *addUser) Run(ctx context.Context, p *Process) error {
	return c.change(ctx, p, fmt.Sprintf("add user %q", c.Name), func(client *management.Client) error {
		// The API would replace the user without a word.
		if err := client.Get(ctx, c.path(), nil); err == nil {
			return errors.New("it exists already")
		} else if management.Status(err) != http.StatusNotFound {
			return err
		}
		return c.store(ctx, p, client, c.Tags)
	})
}

type changePassword struct{ userWithPassword }

func (c *changePassword) Run(ctx context.Context, p *Process) error {
	return c.change(ctx, p, fmt.Sprintf("change the password of user %q", c.Name), func(client *management.Client) error {
		var old management.Object
		if err := client.Get(ctx, c.path(), &old); err != nil {
			return err
		}
		return c.store(ctx, p, client, management.Tags(old))
	})
}

type tagUser struct {
	user
	Tags []string `arg:"" optional:"" help:"All the tags that it is to have."`
}

func (c *tagUser) Run(ctx context.Context, p *Process) error {
	return c.change(ctx, p, fmt.Sprintf("set the tags of user %q", c.Name), func(client *management.Client) error {
		// Without its hash, the user would lose its password.
		var old management.Object
		if err := client.Get(ctx, c.path(), &old); err != nil {
			return err
		}
		return client.Put(ctx, c.path(), management.Object{
			"password_hash": old["password_hash"], "hashing_algorithm": old["hashing_algorithm"], "tags": strings.Join(c.Tags, ","),
		})
	})
}

type deleteUser struct{ user }

func (c *deleteUser) Run(ctx context.Context, p *Process) error {
	return c.delete(ctx, p, fmt.Sprintf("delete user %q", c.Name), c.path())
}
