package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/broker/password"
)

var userRoutes = []route{
	{path: "whoami", who: manager, methods: methods{"GET": whoami}},
	{path: "users", who: administrator, methods: methods{"GET": listUsers}},
	{path: "users/without-permissions", who: administrator, methods: methods{"GET": listUsersWithoutPermissions}},
	{path: "users/bulk-delete", who: administrator, methods: methods{"POST": deleteUsers}},
	{path: "users/{user}", who: administrator, methods: methods{"GET": getUser, "PUT": putUser, "DELETE": deleteUser}},
}

const defaultAlgorithm = "sha256"

// algorithmNames has the API's name for each algorithm of package password.
var algorithmNames = map[string]string{
	"sha256":               "rabbit_password_hashing_sha256",
	"sha512":               "rabbit_password_hashing_sha512",
	"md5":                  "rabbit_password_hashing_md5",
	password.SlowAlgorithm: "leveret_password_hashing_pbkdf2_sha256",
}

type userJSON struct {
	Name         string        `json:"name"`
	PasswordHash string        `json:"password_hash"`
	Algorithm    string        `json:"hashing_algorithm"`
	Tags         tags          `json:"tags"`
	Limits       broker.Limits `json:"limits"`
}

func userForm(u broker.UserSpec) userJSON {
	algorithm, hash, _ := strings.Cut(u.PasswordHash, ":")
	return userJSON{Name: u.Name, PasswordHash: hash, Algorithm: algorithmNames[cmp.Or(algorithm, defaultAlgorithm)], Tags: u.Tags, Limits: u.Limits}
}

func whoami(r *request) (reply, error) {
	return found(map[string]any{"name": r.caller.Name(), "tags": tags(r.caller.Tags()), "is_internal_user": true}), nil
}

func listUsers(r *request) (reply, error) { return listOf(r.broker.Users(), userForm), nil }

func listUsersWithoutPermissions(r *request) (reply, error) {
	users := slices.DeleteFunc(r.broker.Users(), func(u broker.UserSpec) bool { return len(r.broker.Permissions(u.Name, "")) > 0 })
	return listOf(users, userForm), nil
}

func getUser(r *request) (reply, error) {
	u, err := r.broker.FindUser(r.user)
	return found(userForm(u)), err
}

func putUser(r *request) (reply, error) {
	var body struct {
		Password     string        `json:"password"`
		PasswordHash string        `json:"password_hash"`
		Algorithm    string        `json:"hashing_algorithm"`
		Tags         *tags         `json:"tags"`
		Limits       broker.Limits `json:"limits"`
	}
	switch err := r.decode(&body); {
	case err != nil:
		return reply{}, err
	case body.Tags == nil:
		return reply{}, badRequest("tags_not_present")
	case body.Password != "" && body.PasswordHash != "":
		return reply{}, badRequest("both_password_and_password_hash_are_provided")
	}
	hash, err := hashText(body.Algorithm, body.PasswordHash)
	if err != nil {
		return reply{}, err
	}
	created, err := r.broker.PutUser(r.ctx, broker.UserSpec{Name: r.user, PasswordHash: hash, Tags: *body.Tags, Limits: body.Limits}, body.Password)
	return stored(created), err
}

// hashText joins the API's two fields into the broker's one.
func hashText(algorithmName, hash string) (string, error) {
	if hash == "" {
		return "", nil
	}
	for algorithm, name := range algorithmNames {
		if name == cmp.Or(algorithmName, algorithmNames[defaultAlgorithm]) {
			return algorithm + ":" + hash, nil
		}
	}
	return "", badRequest(fmt.Sprintf("hashing_algorithm %.64q is not supported", algorithmName))
}

func deleteUser(r *request) (reply, error) { return noContent, r.broker.DeleteUser(r.user) }

// deleteUsers passes over those that do not exist.
func deleteUsers(r *request) (reply, error) {
	var body struct {
		Users []string `json:"users"`
	}
	if err := r.decodeWith(&body, "users"); err != nil {
		return reply{}, err
	}
	for _, name := range body.Users {
		if err := cmp.Or(context.Cause(r.ctx), r.broker.DeleteUser(name)); err != nil && kindOf(err) != broker.NotFound {
			return reply{}, err
		}
	}
	return noContent, nil
}
