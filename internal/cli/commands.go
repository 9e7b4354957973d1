package cli

// Commands has a line for each command of this package.
type Commands struct {
	Status  statusCommand   `cmd:"" group:"Operating a broker" help:"Show what a broker is and holds."`
	Ready   readyCommand    `cmd:"" group:"Operating a broker" help:"Succeed if clients can connect to a Leveret broker. It needs no login."`
	List    listCommands    `cmd:"" group:"Operating a broker" help:"List queues, exchanges, bindings, connections, channels or consumers."`
	Declare declareCommands `cmd:"" group:"Operating a broker" help:"Declare a queue, an exchange or a binding."`
	Delete  deleteCommands  `cmd:"" group:"Operating a broker" help:"Delete a queue, an exchange or a binding, or close a connection."`
	Purge   purgeCommand    `cmd:"" group:"Operating a broker" help:"Drop a queue's ready messages."`
	Publish publishCommand  `cmd:"" group:"Operating a broker" help:"Publish one message."`
	Peek    peekCommand     `cmd:"" group:"Operating a broker" help:"Show a queue's first messages, and leave them as they are."`

	Users       userCommands       `cmd:"" group:"Access and policies" help:"List, add, change or delete users."`
	VHosts      vhostCommands      `cmd:"" group:"Access and policies" name:"vhosts" help:"List, add or delete virtual hosts."`
	Permissions permissionCommands `cmd:"" group:"Access and policies" help:"List, set or delete permissions."`
	Policies    policyCommands     `cmd:"" group:"Access and policies" help:"List, set or delete policies."`

	Export  exportCommand  `cmd:"" group:"Moving" help:"Write a broker's definitions."`
	Import  importCommand  `cmd:"" group:"Moving" help:"Load definitions from Leveret or RabbitMQ."`
	Migrate migrateCommand `cmd:"" group:"Moving" help:"Copy a running broker's definitions to another, and move its messages."`

	Completion completionCommand `cmd:"" help:"Print the line that sets up a shell's completion."`
	Complete   completeCommand   `cmd:"" hidden:"" passthrough:""`
}
