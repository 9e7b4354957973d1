package meta

import "testing"

func TestPoliciesAndLimitsGoWithTheirHolders(t *testing.T) {
	path := tempPath(t)
	policy := Policy{VHost: "kept", Name: "p", Pattern: "^a", ApplyTo: "all", Priority: -1, Definition: []byte{1}}
	operator, elsewhere := policy, policy
	operator.Operator, elsewhere.VHost = true, "gone"
	limit := Limit{"kept", "max", 1}
	db, _ := mustOpen(t, path,
		PutPolicy(policy), PutPolicy(operator), PutPolicy(elsewhere), DeletePolicy("kept", "p", false),
		PutVHostLimit(limit), PutVHostLimit(Limit{"gone", "max", 2}), PutVHostLimit(Limit{"kept", "lifted", 3}), DeleteVHostLimit("kept", "lifted"),
		PutUserLimit(limit), PutUserLimit(Limit{"gone", "max", 2}), PutUserLimit(Limit{"kept", "lifted", 3}), DeleteUserLimit("kept", "lifted"),
		DeleteVHost("gone"), DeleteUser("gone"))
	must(t, db.Close())
	equal(t, stored(t, path), &Topology{Epoch: 2, Policies: []Policy{operator}, VHostLimits: []Limit{limit}, UserLimits: []Limit{limit}})
}
